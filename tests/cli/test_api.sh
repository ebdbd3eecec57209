#!/usr/bin/env bash
# The headers, the libraries' symbols and the reference name the same functions.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

echo "detc.h has every header, and each stands alone in C and C++"
for header in "$root"/include/detc/*.h; do
    name=detc/${header##*/}
    [[ $name =~ /(api|detc)\.h ]] || expect_text "$root/include/detc/detc.h" "<$name>"
    strict=(-Wall -Wextra -Werror -pedantic-errors -fsyntax-only -I "$root/include")
    echo "int main(void) { return 0; }" | tee main.c >main.cpp
    "${CC:-cc}" -std=c99 "${strict[@]}" -include "$name" main.c
    "${CXX:-c++}" -std=c++11 "${strict[@]}" -include "$name" main.cpp
done

# Without DC_API too: what is neither a type nor a comment, and is followed by a bracket.
"${CC:-cc}" -E -P -I "$root/include" "$root/include/detc/detc.h" | tr '\n;' ' \n' |
    grep -vw typedef | grep -oP '\bdc_\w+(?=\()' | sort >declared.txt
expect_text declared.txt dc_predict

echo "The shared library exports those $(wc -l <declared.txt) functions, and nothing else"
nm --dynamic --defined-only "$build/libdetc.so" | awk '{ print $NF }' | sort | diff declared.txt -
readelf --dynamic "$build/libdetc.so" >dynamic.txt
expect_text dynamic.txt "Library soname: [libdetc.so.0]"

echo "It calls nothing that prints, exits or changes the process"
nm --undefined-only "$build/libdetc.a" | sed 's/.* //' | sort -u >called.txt
expect_text called.txt calloc
! grep -xE 'std(out|err)|(__)?v?printf(_chk)?|puts|putchar|perror|_?exit|abort|__assert_fail' \
    called.txt || fail "it may print or exit"
! grep -xE 'setlocale|signal|sigaction|setenv|chdir|umask|openblas_set_num_threads' called.txt ||
    fail "it may change the process"

echo "The archive's own names cannot clash with a program's"
nm --extern-only --defined-only --demangle "$build/libdetc.a" >archive.txt
! grep -P '^\w+ [TDBR] (?!dc_|__odr_asan|__device_stub_)' archive.txt || fail "these lack dc_"

echo "The reference has each function, and no other"
grep -oP '^\| .\Kdc_\w+(?=\()' "$root/docs/api.md" | sort | diff declared.txt -

echo "Each takes NULL for every pointer, but for those that only a kernel or a gradient is given"
{
    echo '#include <detc/detc.h>'
    echo '#include <stdio.h>'
    echo '#pragma GCC diagnostic ignored "-Wunused-result"'
    echo 'int main(void) {'
    "${CC:-cc}" -E -P -I "$root/include" "$root/include/detc/detc.h" | tr '\n;' ' \n' |
        grep -vw typedef | grep -oP '\bdc_\w+\(.*\)' | grep -vE '^dc_(launch|node)_|^dc_ctx_new' |
        sed -E 's/\(void\)/()/; s/([(,])[^(),]+/\10/g; s/^(\w+).*/fputs("\1\\n", stderr); &;/'
    echo '}'
} >nulls.c
compile nulls.c nulls
./nulls 2>called.txt || fail "$(tail -n 20 called.txt)"
expect_text called.txt dc_minimize

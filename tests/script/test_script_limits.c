/* Code that detc must refuse, and files that are damaged. */
#include "support/tensors.h"

#include "base/os/file.h"
#include "base/text/text.h"
#include "code_archive.h"

enum { CODE_SIZE = 8192 };

static void run(dc_device *device, dc_script *script) {
    dc_tape *t = dc_tape_new(device);
    dc_tensor *x = dc_tensor_new(t, DC_SHAPE(2, 3), NULL);
    if (script) dc_script_forward(t, script, 1, &x, 0, NULL);
    dc_tape_free(t);
    dc_script_free(script);
}

/* `body` is that of forward(self, x), and its later lines are indented by 2. */
static void expect_refusal(const char *body, const char *message) {
    char code[CODE_SIZE] = "";
    dc_append(code, sizeof code, "class Net(Module):\n def forward(self, x: Tensor):\n  %s\n",
              body);
    dc_device *device = test_device(DC_F32);
    run(device, open_code(test_ctx(), device, code, strlen(code)));
    test_expect_error(message);
}

START_TEST(what_is_lacking_is_named) {
    expect_refusal("with x:\n   pass\n  self.a = x\n  return ops.mine.warp(torch.relu(x, mode=1))",
                   "lacks: the with statement, assignment to an attribute, mine.warp, relu(mode=)");
    expect_refusal("return torch.bernoulli_(x)", "it uses what detc lacks: bernoulli_");
    expect_refusal("if True:\n   torch.bernoulli_(x)", "Net.forward: detc lacks torch.bernoulli_");
    expect_refusal("return os.system(\"true\")", "lacks: os.system");
    expect_refusal("if bool(torch.gt(torch.sum(x), 0)):\n   pass",
                   "bool in Net.forward: it needs a tensor's values as a bool");
    expect_refusal("return torch.index(x, [torch.gt(x, 0)])", "depends on a tensor's values");
}
END_TEST

START_TEST(options_that_are_constants_are_refused_at_opening) {
    expect_refusal("a = torch._convolution(x, x, None, [2, 2], [0, 1], [1, 1], True, [0, 0], 1)\n"
                   "  b = torch.conv2d(x, x, None, [1, 2])\n"
                   "  c = torch.max_pool2d(x, [3, 3], [1, 1], [0, 0], [2, 2])\n"
                   "  d = torch.avg_pool2d(x, [3, 1])\n"
                   "  e = torch.pad(x, [1, 1], \"reflect\")\n"
                   "  f = torch.linalg_vector_norm(x, 3.)\n"
                   "  return torch.einsum(\"ab->a\", [x])",
                   "it uses what detc lacks: transposed convolutions, a stride or dilation that "
                   "differs by axis, dilated pooling, pooling that differs by axis, padding with "
                   "other than a constant, norms other than 1 and 2, einsum of other than two");
    expect_refusal("if True:\n   x = torch.pad(x, [1, 1], \"reflect\")\n  return x",
                   "pad in Net.forward: detc lacks the mode");
}
END_TEST

START_TEST(memory_that_pytorch_may_share_is_not_guessed) {
    expect_refusal("y = torch.relu_(torch.reshape(x, [6]))\n  return x", "changed in place");
    expect_refusal("y = torch.reshape(x, [6])\n  z = torch.relu_(x)\n  return y",
                   "changed in place");
}
END_TEST

START_TEST(endless_work_meets_a_limit) {
    expect_refusal("while True:\n   pass", "limit of 2000000 steps");
    expect_refusal("a = [x]\n  while True:\n   a = torch.add(a, a)", "limit of 2000000 steps");
    expect_refusal("a = \"a\"\n  while True:\n   a = torch.add(a, a)", "limit of 2000000 steps");
    expect_refusal("return torch.arange(2000000000)", "limit of 2000000 steps");
    expect_refusal("return (self).forward(x, )", "limit of 500 levels");
    expect_refusal("a = []\n  return torch.append(a, a)", "limit of 500 levels");
    char nested[CODE_SIZE / 2] = "", chained[CODE_SIZE / 2] = "x";
    memset(nested, '[', 1000);
    for (int i = 0; i < 1000; i++) dc_append(chained, sizeof chained, ".a");
    expect_refusal(nested, "code/__torch__.py:3: the code passes the limit of 200 levels");
    expect_refusal(chained, "limit of 200 levels");
}
END_TEST

START_TEST(too_much_code_is_refused) {
    const size_t size = (16 << 20) + 1;
    ck_assert_ptr_null(open_code(test_ctx(), test_device(DC_F32), test_alloc(size, 1), size));
    test_expect_error("its code passes the limit of 16 MiB");
}
END_TEST

START_TEST(malformed_code_is_an_error) {
    expect_refusal("return \"open", "__torch__.py:3: a string has no end");
    expect_refusal("y = x\n  return x + y", "py:4: expected the end of the line, not \"+\"");
    expect_refusal("return 99999999999999999999", "is no number");
    expect_refusal("return torch.floordiv(1, 0)", "divided by 0");
    expect_refusal("return torch.select(x, 2, 0)", "there is no axis 2 among 2");
    expect_refusal("return torch.view(x, [4, -1])", "6 values do not make that shape");
    expect_refusal("a, b, c, = torch.size(x)", "2 values are unpacked into 3 names");
    expect_refusal("return CONSTANTS.c0", "there is nothing named CONSTANTS.c0");
}
END_TEST

START_TEST(a_changed_byte_is_noticed_or_harmless) {
    size_t size;
    char *bytes =
        test_defer(free, dc_file_read(test_ctx(), "tests/fixtures/script/control_scripted.pt",
                                      1 << 20, &size));
    dc_device *device = test_device(DC_F32);
    size_t noticed = 0;
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 0x55;
        run(device, dc_script_open_memory(device, "net.pt", bytes, size));
        noticed += !dc_ok(test_ctx());
        dc_clear_error(test_ctx());
        bytes[i] ^= 0x55;
    }
    ck_assert_uint_gt(noticed, size / 2);
    ck_assert_ptr_null(dc_script_open_memory(device, "net.pt", bytes, size - 1));
    test_expect_error("cut short");
}
END_TEST

TEST_SUITE(script_limits, what_is_lacking_is_named,
           options_that_are_constants_are_refused_at_opening,
           memory_that_pytorch_may_share_is_not_guessed, endless_work_meets_a_limit,
           too_much_code_is_refused, malformed_code_is_an_error,
           a_changed_byte_is_noticed_or_harmless)

foreach(name classifier custom regression vit)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE detc::static)
endforeach()

add_executable(detect detect.c)
target_link_libraries(detect PRIVATE detc::detc)

foreach(name second sparse_unet)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE detc::detc $<$<NOT:$<BOOL:${WIN32}>>:m>)
endforeach()

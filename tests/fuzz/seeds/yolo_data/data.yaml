path: .
train: [images, list.txt]
val: &v images
test: *v
nc: 2
kpt_shape: [1, 3]
names:
  0: cat
  1: "dog"

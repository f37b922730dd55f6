# 5 x 3 x 3 = 45 points. Equal bounds fix the number of epochs.
param.set <- makeParamSet(
  makeDiscreteParam("batch_size", values = c(32, 64, 128, 256, 512)),
  makeDiscreteParam("activation", values = c("relu", "sigmoid", "tanh")),
  makeDiscreteParam("optimizer", values = c("adam", "sgd", "rmsprop")),
  makeIntegerParam("epochs", lower = 20, upper = 20)
)

# Times cv.glmnet: Rscript glmnet.R folder l1_ratio. Prints the seconds, then the coefficients.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
X <- matrix(read("X"), nrow = length(y), byrow = TRUE)
run <- function() {
  cv.glmnet(X, y, family = "binomial", alpha = as.numeric(arguments[2]), lambda = read("alphas"),
            foldid = read("folds"), standardize = FALSE)
}
fit <- run()
seconds <- min(replicate(2, system.time(run())[["elapsed"]]))
cat(format(c(seconds, as.vector(coef(fit, s = "lambda.min"))), digits = 15))

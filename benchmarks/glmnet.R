# Times glmnet: Rscript glmnet.R folder l1_ratio standardize thresh. The folder holds y, alphas and
# X, dense or as compressed columns; with folds, cv.glmnet runs. Prints the seconds, then the
# coefficients.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
has <- function(name) file.exists(file.path(arguments[1], name))
read <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
X <- if (has("indptr")) {
  Matrix::sparseMatrix(i = read("indices"), p = read("indptr"), x = read("data"), index1 = FALSE,
                       dims = c(length(y), length(read("indptr")) - 1))
} else {
  matrix(read("X"), nrow = length(y), byrow = TRUE)
}
alphas <- read("alphas")
folds <- if (has("folds")) read("folds")
run <- function(solver, ...) {
  solver(X, y, family = "binomial", alpha = as.numeric(arguments[2]), lambda = alphas,
         standardize = as.logical(arguments[3]), thresh = as.numeric(arguments[4]), ...)
}
seconds <- Inf
spent <- 0
# The first call loads code, so there are at least two.
for (round in 1:20) {
  start <- Sys.time()
  fit <- if (is.null(folds)) run(glmnet) else run(cv.glmnet, foldid = folds)
  taken <- as.numeric(Sys.time() - start, units = "secs")
  seconds <- min(seconds, taken)
  spent <- spent + taken
  if (round > 1 && spent > 1) break
}
found <- if (is.null(folds)) coef(fit) else coef(fit, s = "lambda.min")
cat(format(c(seconds, as.vector(found)), digits = 15))

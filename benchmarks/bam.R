# Fits mgcv's bam: Rscript bam.R folder. Prints the seconds of the fit, then the probabilities of
# the rows of new.csv. Columns named n* are numbers and f* factors; neither has missing values.
suppressMessages(library(mgcv))
read <- function(name) read.csv(file.path(commandArgs(trailingOnly = TRUE)[1], name))
train <- read("train.csv")
new <- read("new.csv")
terms <- c()
for (name in setdiff(names(train), "y")) {
  distinct <- length(unique(train[[name]]))
  if (distinct < 2) next
  if (startsWith(name, "f")) {
    train[[name]] <- factor(train[[name]])
    new[[name]] <- factor(new[[name]], levels(train[[name]]))
    terms <- c(terms, if (distinct > 2) sprintf("s(%s, bs = 're')", name) else name)
  } else {
    terms <- c(terms, if (distinct > 10) sprintf("s(%s, bs = 'cr')", name) else name)
  }
}
run <- function() bam(reformulate(terms, "y"), binomial, train, discrete = TRUE)
seconds <- system.time(fit <- suppressWarnings(run()))[["elapsed"]]
# The first call also loads code, which counts where the fit is short.
if (seconds < 2) seconds <- min(seconds, system.time(suppressWarnings(run()))[["elapsed"]])
cat(format(c(seconds, predict(fit, new, type = "response")), digits = 15))

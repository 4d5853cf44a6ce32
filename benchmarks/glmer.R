# Times glmer: Rscript glmer.R table.csv formula nAGQ.
# Prints the seconds, then the coefficients and their standard errors.
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
run <- function() {
  fit <- glmer(as.formula(arguments[2]), table, binomial, nAGQ = as.integer(arguments[3]))
  c(fixef(fit), sqrt(diag(vcov(fit))))
}
seconds <- system.time(result <- run())[["elapsed"]]
# The first call also loads code, which counts only where the fit is quick.
if (seconds < 10) seconds <- min(seconds, system.time(run())[["elapsed"]])
cat(format(c(seconds, result), digits = 15))

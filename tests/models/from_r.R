# Writes from_r.json: an invented, unbalanced table and what R makes of it.
# Run in this folder with `Rscript from_r.R`; it needs car, sandwich and jsonlite.
suppressMessages({library(car); library(sandwich); library(jsonlite)})
options(contrasts = c("contr.sum", "contr.poly"))
set.seed(1)

n <- 41
d <- data.frame(id = 1:n, a = factor(sample(c("p", "q", "r"), n, TRUE, c(2, 3, 4))),
                b = factor(sample(c("u", "v"), n, TRUE, c(2, 3))), x = round(rnorm(n), 3))
trait <- rnorm(n)
for (j in 1:6) {
  d[[paste0("y", j)]] <- round(trait + rnorm(n, sd = j / 2) + as.integer(d$a) * j / 8, 3)
}
d$yes <- rbinom(n, 1, plogis(d$x))
d$count <- rpois(n, exp(1 + d$x / 2))
conditions <- expand.grid(w = factor(1:3), t = factor(1:2))

named <- function(table) {
  table <- unclass(table)
  lapply(setNames(seq_len(nrow(table)), rownames(table)), function(i) unname(table[i, ]))
}
mixed <- function(type) {
  fit <- lm(cbind(y1, y2, y3, y4, y5, y6) ~ a * b, d)
  found <- suppressWarnings(summary(
    Anova(fit, idata = conditions, idesign = ~ t * w, type = type), multivariate = FALSE))
  list(tests = named(found$univariate.tests), mauchly = named(found$sphericity.tests),
       corrections = named(found$pval.adjustments))
}
several <- manova(cbind(y1, y2, y6) ~ a * b, d)
tests <- c("Pillai", "Wilks", "Hotelling-Lawley", "Roy")
robust <- function(formula, family) {
  fit <- glm(formula, family, d, control = list(epsilon = 1e-14, maxit = 100))
  fit <- glm(formula, family, d, start = coef(fit), control = list(epsilon = 1e-14))
  unname(sqrt(diag(vcovHC(fit, "HC3"))))
}
welch <- oneway.test(y6 ~ a, d)

writeLines(toJSON(list(
  made_with = paste(R.version.string, "and car", packageVersion("car")),
  data = d,
  mixed = list("2" = mixed(2), "3" = mixed(3)),
  manova = lapply(setNames(tests, tests),
                  function(test) named(summary(several, test = test)$stats[1:3, -1])),
  welch = unname(c(welch$statistic, welch$parameter, welch$p.value)),
  holm = na.omit(c(pairwise.t.test(d$y6, d$a, "holm")$p.value)),
  hc3 = list(binomial = robust(yes ~ x + y1, binomial), poisson = robust(count ~ x + y1, poisson))
), dataframe = "columns", digits = I(14), auto_unbox = TRUE), "from_r.json")

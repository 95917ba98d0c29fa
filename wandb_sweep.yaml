# A search run by W&B: `wandb sweep wandb_sweep.yaml`, then the `wandb agent` command that it prints.
method: bayes
run_cap: 20
metric: {name: val/error, goal: minimize}
parameters: # any setting of `sqdl train`
  data: {value: demo}
  model: {values: [logreg, linear_svm]}
  features: {values: [tfidf, hybrid]}
  model.C: {distribution: log_uniform_values, min: 0.1, max: 10}
# Not "${interpreter}": to W&B that is whichever `python` comes first, which may not have sqdl.
command: ["${env}", sqdl, train, logger=wandb, "${args}"]

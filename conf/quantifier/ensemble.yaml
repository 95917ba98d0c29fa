_target_: sqdl.quantifiers.methods.ensemble.Ensemble
size: 20
selection: all # or error (static), shares, histogram (dynamic)
keep: 10
C: 1.0

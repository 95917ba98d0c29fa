# CEBaB (Abraham et al. 2022): restaurant reviews and edits of them, with 1 to 5 stars.
_target_: sqdl.data.pool.Cebab
train: [train_inclusive.json, dev.json]
test: [test.json]
labels: {"1": negative, "2": negative, "3": neutral, "4": positive, "5": positive, no majority: null}
order: [negative, neutral, positive]
drop_retweets: false
drop_duplicates: false

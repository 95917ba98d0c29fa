# Sentiment140 (Go et al. 2009). Only its test file has neutral tweets, so they are dropped.
_target_: sqdl.data.published.Sentiment140
full: false
train: [sentiment140/sample20k.csv]
test: [sentiment140/testdata.manual.2009.06.14.csv]
encoding: latin-1
columns: {label: 0, text: 5}
labels: {"0": negative, "2": null, "4": positive}
drop_retweets: false
drop_duplicates: false

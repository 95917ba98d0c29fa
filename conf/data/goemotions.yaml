# GoEmotions (Demszky et al. 2020): Reddit comments, with their emotions grouped by sentiment.
_target_: sqdl.data.pool.GoEmotions
train: [goemotions/train.tsv, goemotions/dev.tsv]
test: [goemotions/test.tsv]
separator: "\t"
columns: {text: 0, label: 1}
labels: {"0": null, "1": negative, "2": neutral, "3": positive}
order: [negative, neutral, positive]
drop_retweets: false
drop_duplicates: false

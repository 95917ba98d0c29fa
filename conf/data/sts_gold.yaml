# STS-Gold (Saif et al. 2013).
_target_: sqdl.data.published.PublishedTable
train: [sts_gold/sts_gold_tweet.csv]
header: id
separator: ";"
columns: {label: 1, text: 2}
labels: {"0": negative, "4": positive}
test_size: 0.2
drop_retweets: false
drop_duplicates: false

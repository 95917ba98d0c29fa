# Health-care reform tweets (Speriosu et al. 2011).
_target_: sqdl.data.published.PublishedTable
train: [hcr/hcr-train.csv, hcr/hcr-dev.csv]
test: [hcr/hcr-test.csv]
header: tweet id
columns: {text: 3, label: 4, group: 5}
labels: {irrelevant: null, unsure: null}
drop_retweets: false
drop_duplicates: false

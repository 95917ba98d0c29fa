# Sanders 2011: tweets on four technology companies.
_target_: sqdl.data.published.PublishedTable
train: [sanders/full-corpus.csv]
header: Topic
columns: {group: 0, label: 1, text: 4}
labels: {irrelevant: null}
test_size: 0.2
split: posts
drop_retweets: false
drop_duplicates: false

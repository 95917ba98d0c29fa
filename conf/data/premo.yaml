# PRemo (opus-research): pull request comments, grouped by project.
_target_: sqdl.data.pool.Premo
train: [premo/dataset.json]
labels: {undefined: null}
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

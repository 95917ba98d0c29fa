# VADER's ratings (Hutto and Gilbert 2014): tweets.
_target_: sqdl.data.pool.VaderRatings
train: [vader/tweets_GroundTruth.txt]
separator: "\t"
columns: {label: 1, text: 2}
neutral_within: 0.5
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

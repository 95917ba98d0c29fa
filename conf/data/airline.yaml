# Twitter US Airline Sentiment (CrowdFlower).
_target_: sqdl.data.published.PublishedTable
train: [airline/Tweets.csv]
header: tweet_id
columns: {label: 1, group: 5, retweets: 9, text: 10}
test_size: 0.2
split: posts
drop_retweets: false
drop_duplicates: false

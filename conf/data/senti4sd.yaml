# Senti4SD (Calefato et al. 2018): Stack Overflow posts.
_target_: sqdl.data.published.PublishedTable
train: [senti4sd/train3098itemPOLARITY.csv, senti4sd/test1326itemPOLARITY.csv]
separator: ";"
columns: {label: 1, text: 2}
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

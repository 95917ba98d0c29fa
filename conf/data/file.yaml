# Your own labelled file. Obvious text and label columns are found by name.
_target_: sqdl.data.own_file.File
path: null
test_path: null
text: null
label: null
group: null
time: null
every: 1d
timezone: UTC
date_order: null
encoding: null
labels: {}
order: null
test_size: 0.2
split: posts
drop_retweets: false
drop_duplicates: false

# Model-written, model-labelled posts on invented topics. It ships with sqdl.
_target_: sqdl.data.own_file.Demo
test_size: 0.25
split: groups
drop_retweets: false
drop_duplicates: false

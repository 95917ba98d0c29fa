# DynaSent (Potts et al. 2021): review sentences, from its development and test files.
_target_: sqdl.data.pool.DynaSent
train:
  - dynasent/dynasent-v1.1-round01-yelp-dev.jsonl
  - dynasent/dynasent-v1.1-round01-yelp-test.jsonl
  - dynasent/dynasent-v1.1-round02-dynabench-dev.jsonl
  - dynasent/dynasent-v1.1-round02-dynabench-test.jsonl
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

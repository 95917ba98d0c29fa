# NewsMTSC (Hamborg and Donnay 2021): sentences of political news.
_target_: sqdl.data.pool.NewsMtsc
train: [newsmtsc/train.jsonl, newsmtsc/devtest_mt.jsonl, newsmtsc/devtest_rw.jsonl]
labels: {"2": negative, "4": neutral, "6": positive}
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

# SEntFiN (Sinha et al. 2022): financial headlines.
_target_: sqdl.data.pool.SentFin
train: [sentfin/SEntFiN.csv]
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

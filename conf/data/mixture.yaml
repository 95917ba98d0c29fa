# Several corpora at once. By default, those that the ready models learn from.
_target_: sqdl.experiments.named_sources.NamedMixture
sources: # data= names and labelled files
  - semeval_before_2017
  - goemotions
  - dynasent
  - cebab
  - vader_tweets
  - vader_products
  - vader_films
  - vader_editorials
  - sentfin
  - newsmtsc
  - senti4sd
  - premo
main: null # a corpus that keeps its own test set and groups; the sources only add training posts
size_power: 0.5 # a source's total weight is its size to this power
balance: null # classes weigh the same within each source; by default unless there is a main
max_posts: null
labels: {}
order: null
test_size: 0.05
drop_retweets: false
drop_duplicates: false

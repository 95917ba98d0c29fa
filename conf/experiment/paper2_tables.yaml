# @package _global_
# Paper 2, Tables 1 to 8: five classifiers by its features, on two public corpora.
defaults:
  - override /cleaning: paper2
  - override /quantifier: cc
data:
  drop_retweets: true
  drop_duplicates: true
trainer:
  max_heldout_posts: 2000
summary:
  rank_by: val/f1
  show: [test/accuracy, test/precision, test/recall, test/f1]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: airline,hcr
      features: bow,tfidf,word2vec,hfe
      model: svm,logreg,nb,rf,knn

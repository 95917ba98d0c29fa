# @package _global_
# Every model with every features option that needs no encoder.
defaults:
  - override /data: sanders
  - override /quantifier: cc
trainer:
  monitor: val/f1
  validation_size: 0.15 # one network for each pair
summary:
  rank_by: val/f1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: hybrid,tfidf,bow,ngram,glove,word2vec,hfe,handcrafted
      model: logreg,linear_svm,svm,nb,dt,rf,adaboost,knn,mlp,dbn,rnn,cnn_lstm

# @package _global_
# Paper 1, Table 10: three networks by four features, with its cleaning and network settings.
defaults:
  - override /cleaning: paper1
  - override /quantifier: cc
summary:
  show: [test/natural/ae, test/natural/rae, test/natural/kld, test/f1]
trainer:
  monitor: val/loss
  validation_size: 0.15 # one network, as in the paper
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: semeval2016,semeval2017,sts_gold,sanders
      model: paper1/dbn,paper1/cnn_lstm,paper1/rnn
      features: paper1/glove,word2vec,ngram,bow

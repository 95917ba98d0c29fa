# SemEval-2016 Task 4 D: two classes, new topics.
_target_: sqdl.data.semeval.SemEval
topics: true
train:
  - semeval2016/twitter-2016train-BD.txt
  - semeval2016/twitter-2016dev-BD.txt
  - semeval2016/twitter-2016devtest-BD.txt
test:
  - semeval2016/twitter-2016test-BD.txt
drop_retweets: false
drop_duplicates: false

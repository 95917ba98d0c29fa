# SemEval-2016 Task 4 E: five ordered classes, new topics.
_target_: sqdl.data.semeval.SemEval
topics: true
order: [-2, -1, 0, 1, 2]
train:
  - semeval2016/twitter-2016train-CE.txt
  - semeval2016/twitter-2016dev-CE.txt
  - semeval2016/twitter-2016devtest-CE.txt
test:
  - semeval2016/twitter-2016test-CE.txt
drop_retweets: false
drop_duplicates: false

# SemEval-2016 Task 4 A, with that year's training files.
_target_: sqdl.data.semeval.SemEval
train:
  - semeval2016/twitter-2016train-A.txt
  - semeval2016/twitter-2016dev-A.txt
  - semeval2016/twitter-2016devtest-A.txt
test:
  - semeval2016/twitter-2016test-A.txt
drop_retweets: false
drop_duplicates: false

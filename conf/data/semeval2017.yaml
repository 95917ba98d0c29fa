# SemEval-2017 Task 4 A, trained on everything from 2013 to 2016.
_target_: sqdl.data.semeval.SemEval
train:
  - semeval2013-2015/twitter-2013train-A.txt
  - semeval2013-2015/twitter-2013dev-A.txt
  - semeval2013-2015/twitter-2013test-A.txt
  - semeval2013-2015/twitter-2014test-A.txt
  - semeval2013-2015/twitter-2014sarcasm-A.txt
  - semeval2013-2015/twitter-2015train-A.txt
  - semeval2013-2015/twitter-2015test-A.txt
  - semeval2016/twitter-2016train-A.txt
  - semeval2016/twitter-2016dev-A.txt
  - semeval2016/twitter-2016devtest-A.txt
  - semeval2016/twitter-2016test-A.txt
test:
  - semeval2017_en/SemEval2017-task4-test.subtask-A.english.txt
drop_retweets: false
drop_duplicates: false

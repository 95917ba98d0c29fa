# SemEval Task 4 A of 2013 to 2016, with no tweet of the 2017 test set.
_target_: sqdl.data.pool.SemEvalBefore2017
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
topics:
  - semeval2016/twitter-2016train-CE.txt
  - semeval2016/twitter-2016dev-CE.txt
  - semeval2016/twitter-2016devtest-CE.txt
  - semeval2016/twitter-2016test-CE.txt
order: [negative, neutral, positive]
test_size: 0.2
drop_retweets: false
drop_duplicates: false

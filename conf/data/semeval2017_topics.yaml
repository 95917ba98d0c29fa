# SemEval-2017 Task 4 D: two classes, new topics.
_target_: sqdl.data.semeval.SemEval
topics: true
labels: {neutral: null, off topic: null}
train:
  - semeval2013-2015/twitter-2015train-BD.txt
  - semeval2013-2015/twitter-2015testBD.txt
  - semeval2016/twitter-2016train-BD.txt
  - semeval2016/twitter-2016dev-BD.txt
  - semeval2016/twitter-2016devtest-BD.txt
  - semeval2016/twitter-2016test-BD.txt
test:
  - semeval2017_en/SemEval2017-task4-test.subtask-BD.english.txt
drop_retweets: false
drop_duplicates: false

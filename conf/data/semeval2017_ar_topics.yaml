# SemEval-2017 Task 4 D in Arabic.
_target_: sqdl.data.semeval.SemEval
topics: true
train: [semeval2017_ar/SemEval2017-task4-train.subtask-BD.arabic.txt]
test: [semeval2017_ar/SemEval2017-task4-test.subtask-CE.arabic.txt]
test_labels: semeval2017_ar/SemEval2017_task4_subtaskB_test_arabic_gold.txt
from_english: false # with a multilingual encoder: train on these, and calibrate on `train`
english:
  - semeval2016/twitter-2016train-BD.txt
  - semeval2016/twitter-2016dev-BD.txt
  - semeval2016/twitter-2016devtest-BD.txt
  - semeval2016/twitter-2016test-BD.txt
drop_retweets: false
drop_duplicates: false

# SemEval-2017 Task 4 D in Arabic.
_target_: sqdl.data.semeval.SemEval
topics: true
train: [semeval2017_ar/SemEval2017-task4-train.subtask-BD.arabic.txt]
test: [semeval2017_ar/SemEval2017-task4-test.subtask-CE.arabic.txt]
test_labels: semeval2017_ar/SemEval2017_task4_subtaskB_test_arabic_gold.txt
drop_retweets: false
drop_duplicates: false

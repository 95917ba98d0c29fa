# SemEval-2017 Task 4 A in Arabic.
_target_: sqdl.data.semeval.SemEval
train: [semeval2017_ar/SemEval2017-task4-train.subtask-A.arabic.txt]
test: [semeval2017_ar/SemEval2017-task4-test.subtask-A.arabic.txt]
test_labels: semeval2017_ar/SemEval2017_task4_subtaskA_test_arabic_gold.txt
drop_retweets: false
drop_duplicates: false

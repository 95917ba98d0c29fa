# Subtask D, trained in English and tested in Arabic.
defaults: [semeval2017_topics, _self_]
test: [semeval2017_ar/SemEval2017-task4-test.subtask-CE.arabic.txt]
test_labels: semeval2017_ar/SemEval2017_task4_subtaskB_test_arabic_gold.txt

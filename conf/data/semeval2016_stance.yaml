# SemEval-2016 Task 6. The label is the sentiment; data.columns.label=3 takes the stance.
_target_: sqdl.data.published.PublishedTable
train:
  - semeval2016_stance/trainingdata-all-annotations.txt
  - semeval2016_stance/trialdata-all-annotations.txt
test:
  - semeval2016_stance/testdata-taskA-all-annotations.txt
header: ID
separator: "\t"
columns: {group: 1, text: 2, label: 5}
drop_retweets: false
drop_duplicates: false

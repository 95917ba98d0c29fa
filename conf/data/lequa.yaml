# The training file of a LeQua task with texts. `sqdl lequa` then scores its folders of samples.
_target_: sqdl.data.lequa.LeQua
path: null # training_data.txt, or the folder that holds it
order: null # such as [0,1,2,3,4], for the ordinal task
test_size: 0.1

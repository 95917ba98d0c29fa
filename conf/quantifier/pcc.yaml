_target_: sqdl.quantifiers.methods.counting.PCC

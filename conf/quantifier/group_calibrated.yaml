_target_: sqdl.quantifiers.methods.group_calibrated.GroupCalibrated

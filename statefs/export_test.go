package statefs

// SetFault sets the fault of each Dir that is opened from now on.
func SetFault(fault func(operation, name string) error) { defaultFault = fault }

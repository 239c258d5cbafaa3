package merge

// Validate returns the error, an [ErrUsage], with which [Load] would refuse the job before it turned to any store.
func (job Job) Validate() error {
	_, err := newSettings(job)
	return Classify(err)
}

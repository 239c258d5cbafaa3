package main

func downstreamCommands() []*command { return nil }

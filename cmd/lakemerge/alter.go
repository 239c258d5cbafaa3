package main

func controlCommands() []*command { return nil }

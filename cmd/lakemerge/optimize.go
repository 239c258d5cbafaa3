package main

func upkeepCommands() []*command { return nil }

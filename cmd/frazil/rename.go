package main

type renameCommand struct{ client }

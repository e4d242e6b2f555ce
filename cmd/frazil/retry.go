package main

type retryCommand struct{ client }

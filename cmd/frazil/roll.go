package main

type rollCommand struct{ client }

package main

// openConsole adds the web console, and the routes that it reads.
func (g *gateway) openConsole() {}

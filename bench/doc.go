// Package bench measures Onceward beside its peers. Each benchmark reports a
// ratio from one run, since absolute figures say more about the machine.
package bench

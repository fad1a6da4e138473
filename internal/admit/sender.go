package admit

import "github.com/onceward/onceward/internal/signature"

// VerifiedBy returns the oncehttp.Setting that has v check a webhook's deliveries. It takes
// the place of any secrets that the webhook's Source has. Package oncehttp sets it.
var VerifiedBy func(v *signature.Verifier) any

# Here CARCH is not the machine's name. Where a recipe means the machine, the port's own tool corrects it, so the
# port's patches do not.
/cargo fetch/ s/\$\{CARCH\}|\$CARCH\b|x86_64/loongarch64/g
s/(lib\.linux-)(\$\{CARCH\}|\$CARCH|x86_64)-/\1loongarch64-/g
s/(linux-)(\$\{CARCH\}|\$CARCH)\.rock/\1loongarch64.rock/g

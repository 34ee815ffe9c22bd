//! AMDGPU processors by name, and the features that change them.

/// The processors that are not named by their version.
const NICKNAMES: [(&str, u32); 4] = [
    ("generic tahiti pitcairn verde oland hainan", 0x600),
    ("generic-hsa kaveri hawaii kabini mullins bonaire", 0x700),
    ("carrizo iceland tonga tongapro fiji polaris10 polaris11", 0x800),
    ("stoney", 0x810),
];

/// What `-mcpu` or `target-cpu` selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// The digits of its name, read as hexadecimal: `0x90a` for `gfx90a`, `0x1250` for `gfx1250`.
    pub version: u32,
}

impl Processor {
    /// Without a name, `llc` compiles for the oldest. A version newer than we know is accepted.
    pub fn named(name: &str) -> Option<Self> {
        let name = if name.is_empty() { "generic" } else { name };
        let nickname = NICKNAMES.iter().find(|(names, _)| names.split(' ').any(|it| it == name));
        let numbered = || {
            let digits = name.strip_prefix("gfx")?;
            let digits = match digits.strip_suffix("-generic") {
                Some(family) if family.contains('-') => family.replace('-', "") + "0",
                Some(major) => format!("{major}00"),
                None => digits.to_owned(),
            };
            let (major, _) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
            matches!(major.parse(), Ok(6..100u8)).then_some(())?;
            u32::from_str_radix(&digits, 16).ok()
        };
        Some(Self { version: nickname.map(|&(_, version)| version).or_else(numbered)? })
    }

    /// The 9 of `gfx942`, or the 11 of `gfx1100`.
    pub fn generation(self) -> u32 {
        (self.version >> 12) * 10 + (self.version >> 8 & 0xf)
    }
}

/// A list such as `-mattr` and `target-features` give: `+wavefrontsize64,-xnack`.
#[derive(Clone, Copy, Debug)]
pub struct Features<'a>(pub &'a str);

impl Features<'_> {
    /// Whether the list turns `name` on or off. The last mention wins.
    pub fn setting(self, name: &str) -> Option<bool> {
        let last = self.0.rsplit(',').find(|setting| setting.get(1..) == Some(name));
        last.map(|setting| setting.starts_with('+'))
    }

    /// The lanes of a wave on `processor`, or on one that is unknown.
    pub fn wave_size(self, processor: Option<Processor>) -> u32 {
        let is_on = |name| self.setting(name) == Some(true);
        let prefers_32 = processor.is_some_and(|it| it.generation() >= 10);
        if is_on("wavefrontsize32") || (prefers_32 && !is_on("wavefrontsize64")) { 32 } else { 64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_versions() {
        let version = |name| Processor::named(name).map(|it| (it.version, it.generation()));
        assert_eq!(version(""), Some((0x600, 6)));
        assert_eq!(version("stoney"), Some((0x810, 8)));
        assert_eq!(version("gfx90a"), Some((0x90a, 9)));
        assert_eq!(version("gfx9-4-generic"), Some((0x940, 9)));
        assert_eq!(version("gfx12-generic"), Some((0x1200, 12)));
        assert_eq!(version("gfx1250"), Some((0x1250, 12)));
        for other in ["sm_90", "gfx", "gfx9", "gfx500", "gfxabcd", "gfx9zz", "gfx9é"] {
            assert_eq!(version(other), None, "{other}");
        }
    }

    #[test]
    fn the_last_setting_decides_the_wave_size() {
        let size = |features, name| Features(features).wave_size(Processor::named(name));
        assert_eq!(size("", "gfx942"), 64);
        assert_eq!(size("", "gfx1100"), 32);
        assert_eq!(size("+wavefrontsize64", "gfx1100"), 64);
        assert_eq!(size("+wavefrontsize64,-wavefrontsize64", "gfx1100"), 32);
    }
}

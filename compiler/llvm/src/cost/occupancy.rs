//! What limits the number of waves that a kernel keeps on one execution unit.

use std::fmt;

/// What a GPU has to share among waves.
pub(super) struct Gpu {
    generation: u32,
    wave_size: u32,
    most_waves: u32,
    /// For each lane of an execution unit, and the step in which they are handed out.
    vgprs: u32,
    granule: u32,
    addressable_vgprs: u32,
    agprs: Agprs,
    /// The execution units that share one LDS, and so must hold a whole work-group.
    units: u32,
    lds_bytes: u32,
    /// A work-group that asks for more cannot be launched.
    group_lds_bytes: u32,
    barriers: u32,
}

/// Where a GPU keeps its AGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agprs {
    None,
    /// In the VGPRs' register file, so that one budget is for both.
    Shared,
    /// In a file of their own, with a budget as large again.
    Apart,
}

impl Gpu {
    pub fn new(cpu: &str, generation: u32, is_wave32: bool, is_cu_mode: bool) -> Self {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| cpu.starts_with(prefix));
        let is_unified = is(&["gfx90a", "gfx94", "gfx95", "gfx9-4"]);
        let (most_waves, vgprs, granule) = match generation {
            _ if is_unified => (8, 512, 8),
            ..10 => (10, 256, 4),
            _ if is(&["gfx101", "gfx10-1"]) => (20, 512, 4),
            _ if is(&["gfx1100", "gfx1101", "gfx1151", "gfx120"]) => (16, 768, 12),
            _ => (16, 512, 8),
        };
        let halves = if is_wave32 { 2 } else { 1 };
        let pairs = if generation >= 10 && !is_cu_mode { 2 } else { 1 };
        let lds_kb = match generation {
            _ if is(&["gfx95"]) => 160,
            ..7 => 32,
            _ => 64,
        };
        let (agprs, addressable_vgprs) = match cpu {
            _ if is_unified => (Agprs::Shared, 512),
            "gfx908" => (Agprs::Apart, 256),
            _ if is(&["gfx125"]) => (Agprs::None, 1024),
            _ => (Agprs::None, 256),
        };
        Self {
            generation,
            wave_size: 64 / halves,
            most_waves,
            vgprs: vgprs * halves,
            granule: granule * halves,
            addressable_vgprs,
            agprs,
            units: if generation >= 10 && is_cu_mode { 2 } else { 4 },
            lds_bytes: lds_kb * 1024 * pairs,
            group_lds_bytes: if is(&["gfx125"]) { 320 } else { lds_kb } * 1024,
            barriers: 16 * pairs,
        }
    }

    /// The most waves for each unit that work-groups of these sizes reach.
    fn waves_by_groups(&self, sizes: (u32, u32), lds_bytes: u32) -> u32 {
        if lds_bytes > self.group_lds_bytes {
            return 0;
        }
        let slots = self.most_waves * self.units;
        let fit = |size: u32| {
            let waves = size.div_ceil(self.wave_size).max(1);
            let groups = if waves == 1 { slots } else { (slots / waves).min(self.barriers) };
            (waves, groups.min(self.lds_bytes / lds_bytes.max(1)))
        };
        let ((few, small_groups), (many, large_groups)) = (fit(sizes.0), fit(sizes.1));
        let waves = match many * large_groups {
            large if large >= few * small_groups => large,
            _ => small_groups * (slots / small_groups).min(many),
        };
        waves.div_ceil(self.units).clamp(1, self.most_waves)
    }

    fn vgprs_for(&self, waves: u32) -> u32 {
        (self.vgprs / waves.max(1) / self.granule * self.granule).min(self.addressable_vgprs)
    }
}

pub(super) fn waves_by_vgprs(vgprs: u32, granule: u32, total: u32) -> u32 {
    (total / vgprs.max(1).next_multiple_of(granule.max(1))).max(1)
}

pub(super) fn waves_by_sgprs(sgprs: u32, generation: u32) -> u32 {
    let steps: &[u32] = match generation {
        10.. => return u32::MAX,
        8.. => &[80, 88, 100],
        _ => &[48, 56, 64, 72, 80],
    };
    10 - steps.iter().filter(|&&step| sgprs > step).count() as u32
}

/// What a kernel uses and asks for.
pub(super) struct Demand {
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    /// The least and the most, from `amdgpu-flat-work-group-size`.
    pub group_sizes: (u32, u32),
    /// The least and the most, from `amdgpu-waves-per-eu`.
    pub waves: (Option<u32>, Option<u32>),
    /// From `amdgpu-num-vgpr`.
    pub most_vgprs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    /// The GPU allows no more.
    Hardware,
    Vgprs,
    Sgprs,
    Lds,
    WorkGroupSize,
    /// `amdgpu-waves-per-eu`
    Attribute,
    /// `amdgpu-num-vgpr`, which bounds only the budget.
    RegisterAttribute,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hardware => "the hardware",
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::WorkGroupSize => "the work-group size",
            Self::Attribute => "`amdgpu-waves-per-eu`",
            Self::RegisterAttribute => "`amdgpu-num-vgpr`",
        })
    }
}

/// Why a kernel has its occupancy, and why the allocator had no more registers to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The waves that follow from `limiter`.
    pub waves: u32,
    pub limiter: Limiter,
    /// Another that allows no more waves either.
    pub tie: Option<Limiter>,
    /// The most registers or bytes of the limiter that allow one more wave.
    pub next_step: Option<u32>,
    /// What the kernel takes now of the register file that `vgpr_budget` is for.
    pub vgprs: u32,
    /// VGPRs and AGPRs together, where they share a register file.
    pub vgpr_budget: u32,
    pub budget_cause: Limiter,
    pub agprs: Agprs,
    pub work_group_size: u32,
    /// The waves of one work-group on each execution unit.
    pub group_waves: u32,
}

impl Limit {
    pub(super) fn new(gpu: &Gpu, demand: &Demand) -> Self {
        // All waves of a work-group must be resident at once. A request for fewer is ignored.
        let needed = demand.group_sizes.1.div_ceil(gpu.wave_size).div_ceil(gpu.units).max(1);
        let (least, most) = match demand.waves {
            (Some(least), most) if (needed..=most.unwrap_or(gpu.most_waves)).contains(&least) => {
                (least, most)
            }
            _ => (needed, None),
        };
        let by_groups = |lds_bytes| gpu.waves_by_groups(demand.group_sizes, lds_bytes);
        // The attribute takes effect as a number of registers that the kernel claims.
        let by_vgprs = |vgprs| waves_by_vgprs(vgprs, gpu.granule, gpu.vgprs);
        let claimed = most
            .filter(|&most| most < gpu.most_waves)
            .map(|most| (gpu.vgprs_for(most + 1) + 1).min(gpu.vgprs_for(most)));
        let by_attribute = claimed.map_or(u32::MAX, by_vgprs);
        let limits = [
            (gpu.most_waves, Limiter::Hardware),
            (by_groups(0), Limiter::WorkGroupSize),
            (by_groups(demand.lds_bytes), Limiter::Lds),
            (by_vgprs(demand.vgprs), Limiter::Vgprs),
            (waves_by_sgprs(demand.sgprs, gpu.generation), Limiter::Sgprs),
            (by_attribute, Limiter::Attribute),
        ];
        let (waves, limiter) = limits.into_iter().min_by_key(|it| it.0).unwrap_or(limits[0]);
        let tie = limits.into_iter().find(|it| it.0 == waves && it.1 != limiter).map(|it| it.1);
        let next_step = match limiter {
            Limiter::Vgprs => Some(gpu.vgprs_for(waves + 1)),
            Limiter::Sgprs => {
                (0..demand.sgprs).rfind(|&it| waves_by_sgprs(it, gpu.generation) > waves)
            }
            Limiter::Lds => (1..=gpu.most_waves * gpu.units)
                .map(|groups| gpu.lds_bytes / groups)
                .find(|&it| by_groups(it) > waves),
            _ => None,
        };
        let least = least.min(by_groups(demand.lds_bytes));
        // Where the file is shared, the attribute grants as many AGPRs again.
        let kinds = if gpu.agprs == Agprs::Shared { 2 } else { 1 };
        let asked = demand.most_vgprs.map(|it| it.saturating_mul(kinds).max(claimed.unwrap_or(0)));
        let (vgpr_budget, budget_cause) = match (gpu.vgprs_for(least), asked) {
            (budget, Some(asked)) if asked < budget => (asked, Limiter::RegisterAttribute),
            (budget, _) if budget == gpu.addressable_vgprs => (budget, Limiter::Hardware),
            (budget, _) if least > needed => (budget, Limiter::Attribute),
            (budget, _) => (budget, Limiter::WorkGroupSize),
        };
        Self {
            waves,
            limiter,
            tie,
            next_step,
            vgprs: demand.vgprs,
            vgpr_budget,
            budget_cause,
            agprs: gpu.agprs,
            work_group_size: demand.group_sizes.1,
            group_waves: needed,
        }
    }

    /// What these registers take of the budget.
    pub fn taken(&self, vgprs: u32, agprs: u32) -> u32 {
        if self.agprs == Agprs::Shared { vgprs + agprs } else { vgprs.max(agprs) }
    }
}

// lowerlens-tap: `llc` and `opt` in one program, with an `llc` that can report its SelectionDAG.
//
// A release build of LLVM has no hook between the steps of instruction selection, so build.sh has
// the linker route the calls between LLVM's object files through the `WRAP` functions below.
// docs/dag.md describes the report.

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/CodeGen/FunctionLoweringInfo.h"
#include "llvm/CodeGen/LinkAllAsmWriterComponents.h"
#include "llvm/CodeGen/LinkAllCodegenComponents.h"
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/SelectionDAG.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/PrintPasses.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/InitializePasses.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

// === The report ===

namespace {

bool ReportDAG = false;

/// The report on the block that is being selected.
class Report {
public:
  /// What a replacement made now would be part of.
  enum class Activity { None, Combining, Lowering } Doing = Activity::None;
  CombineLevel Level = BeforeLegalizeTypes;
  bool TypesLegalized = false;
  /// The value, and those of its bits, from which a demanded-bits search started.
  std::optional<std::pair<SDValue, APInt>> Demand;
  /// Shared by a function's memory operands: LLVM would number its values again for each.
  std::optional<ModuleSlotTracker> Slots;

  /// Nodes that may differ from their last line.
  std::vector<SDNode *> Changed;

  bool active() const { return DAG; }

  void beginFunction(const Function &F, const FunctionLoweringInfo *Info) {
    Lowering = ReportDAG && isFunctionInPrintList(F.getName()) ? Info : nullptr;
    Slots.emplace(F.getParent(), false);
    Slots->incorporateFunction(F);
  }

  void begin(SelectionDAG &G) {
    if (!Lowering)
      return;
    DAG = &G;
    TypesLegalized = false;
    Nodes.clear();
    Changed.clear();
    Count = 0;
    G.getEntryNode()->PersistentId = Unnumbered;
  }

  void end() { DAG = nullptr; }

  /// Prints the whole graph as `-debug-only=isel-dump` does: the root comes last.
  void dump(StringRef Title) {
    if (!DAG)
      return;
    const MachineBasicBlock &MBB = *Lowering->MBB;
    Out << Title << " selection DAG: " << printMBBReference(MBB) << " '"
        << MBB.getParent()->getName() << ':'
        << (MBB.getBasicBlock() ? MBB.getBasicBlock()->getName() : "") << "'\n"
        << "SelectionDAG has " << DAG->allnodes_size() << " nodes:\n";
    SDNode *Root = DAG->getRoot().getNode();
    for (SDNode &N : DAG->allnodes())
      if (&N != Root && !isLeaf(&N))
        define(&N);
    define(Root);
    Out << '\n';
    // One write keeps diagnostics out of a line, and leaves whole stages behind after an abort.
    errs() << Text;
    Text.clear();
  }

  /// Prints that `Count` results, starting at `From`, are about to be replaced by `To`.
  void replace(SDValue From, const SDValue *To, unsigned Count) {
    if (!DAG || Doing == Activity::None || From.getNode() == To->getNode())
      return;
    // A deleted node's memory stays with the DAG, marked as such until it is used again.
    for (SDNode *N : std::exchange(Changed, {}))
      if (N->getOpcode() != ISD::DELETED_NODE && !isLeaf(N))
        refresh(N, 0);
    // Not every change is announced, so look again at what is near.
    constexpr unsigned Depth = 3;
    if (Demand)
      refresh(Demand->first.getNode(), Depth);
    refresh(From.getNode(), Depth);
    for (unsigned I = 0; I != Count; ++I)
      if (To[I])
        refresh(To[I].getNode(), Depth);

    Out << (Doing == Activity::Combining ? "Combined" : "Lowered") << " at level " << Level << ':';
    ListSeparator Comma(",");
    for (unsigned I = 0; I != Count; ++I)
      if (To[I])
        Out << Comma << ' ' << name(From.getValue(From.getResNo() + I)) << " -> " << name(To[I]);
    if (Demand)
      Out << " demanding 0x" << toString(Demand->second, 16, false) << " of "
          << name(Demand->first);
    Out << '\n';
    Demand.reset();
  }

private:
  struct Seen {
    unsigned Number = 0;
    /// Of the node as it was last printed.
    std::optional<hash_code> Shape;
  };

  /// A release build leaves this in each new node, which tells it from an earlier node at the
  /// same address.
  static constexpr uint16_t Unnumbered = 0xffff;

  const FunctionLoweringInfo *Lowering = nullptr;
  SelectionDAG *DAG = nullptr;
  DenseMap<const SDNode *, Seen> Nodes;
  unsigned Count = 0;
  std::string Text;
  raw_string_ostream Out{Text};

  static bool isLeaf(const SDNode *N) {
    return N->getNumOperands() == 0 && N->getOpcode() != ISD::EntryToken;
  }

  bool isNew(const SDNode &N) const { return N.PersistentId == Unnumbered || !Nodes.count(&N); }

  /// New nodes join the end of the list, so numbering the whole run keeps their order of creation.
  Seen &seen(SDNode *N) {
    if (isNew(*N)) {
      auto First = N->getIterator();
      while (First != DAG->allnodes_begin() && isNew(*std::prev(First)))
        --First;
      for (SDNode &New : make_range(First, std::next(N->getIterator()))) {
        New.PersistentId = 0;
        Nodes[&New] = Seen{Count++, std::nullopt};
      }
    }
    return Nodes[N];
  }

  std::string name(SDValue V) {
    std::string Name = "t" + utostr(seen(V.getNode()).Number);
    return V.getResNo() ? Name + ":" + utostr(V.getResNo()) : Name;
  }

  hash_code shape(SDNode *N) {
    hash_code Hash = hash_combine(N->getOpcode(), N->isDivergent(), N->getDebugLoc().get());
    for (SDValue Op : N->op_values())
      Hash = hash_combine(Hash, seen(Op.getNode()).Number, Op.getResNo());
    return Hash;
  }

  void define(SDNode *N) {
    hash_code Shape = shape(N);
    seen(N).Shape = Shape;
    Out << "  " << name(SDValue(N, 0)) << ": ";
    N->print_types(Out, DAG);
    Out << " = " << N->getOperationName(DAG);
    N->print_details(Out, DAG);
    if (N->isDivergent())
      Out << " # D:1";
    ListSeparator Comma(",");
    for (SDValue Op : N->op_values()) {
      Out << Comma << ' ';
      if (!isLeaf(Op.getNode())) {
        Out << name(Op);
        continue;
      }
      Out << Op->getOperationName(DAG) << ':';
      Op->print_types(Out, DAG);
      if (auto *Target = dyn_cast<BasicBlockSDNode>(Op))
        Out << '<' << printMBBReference(*Target->getBasicBlock()) << '>';
      else
        Op->print_details(Out, DAG);
    }
    if (const DebugLoc &Place = N->getDebugLoc())
      Place.print(Out << ", ");
    Out << '\n';
  }

  /// Prints what the reader lacks: `Top`, changed nodes down to `Depth` below it, and new ones.
  void refresh(SDNode *Top, unsigned Depth) {
    SmallVector<std::pair<SDNode *, unsigned>> Pending{{Top, Depth}};
    while (!Pending.empty()) {
      auto [N, Left] = Pending.pop_back_val();
      std::optional<hash_code> Printed = seen(N).Shape;
      if (Printed != shape(N))
        define(N);
      // A TokenFactor can have thousands of operands, so chains are not followed.
      for (SDValue Op : N->op_values())
        if (!isLeaf(Op.getNode()) &&
            (!seen(Op.getNode()).Shape || (Left && Op.getValueType() != MVT::Other)))
          Pending.push_back({Op.getNode(), Left ? Left - 1 : 0});
    }
  }
} Block;

/// Runs a pass over the whole graph, and counts its replacements as part of `Activity`.
void watch(SelectionDAG &DAG, Report::Activity Activity, function_ref<void()> Pass) {
  struct Listener : SelectionDAG::DAGUpdateListener {
    using DAGUpdateListener::DAGUpdateListener;
    void NodeUpdated(SDNode *N) override {
      if (N->getOpcode() != ISD::HANDLENODE) // Those live on the stack, outside the graph.
        Block.Changed.push_back(N);
    }
  };
  if (!Block.active())
    return Pass();
  Listener Listening(DAG);
  append_range(Block.Changed, make_pointer_range(DAG.allnodes()));
  SaveAndRestore Guard(Block.Doing, Activity);
  Pass();
}

/// Runs a demanded-bits search. Some callers apply its result only after it has returned.
template <typename Fn> bool demanding(SDValue Value, const APInt &Bits, bool Applies, Fn Search) {
  if (!Block.active())
    return Search();
  Block.Demand = {Value, Bits};
  bool Found = Search();
  if (!Found || Applies)
    Block.Demand.reset();
  return Found;
}

} // namespace

// Declares LLVM's `Symbol` as `real::Name` and starts the function that is called in its place.
// build.sh finds the symbols to wrap in the object file.
#define WRAP(Symbol, Result, Name, ...)                                                            \
  namespace real {                                                                                 \
  Result Name(__VA_ARGS__) asm("__real_" Symbol);                                                  \
  }                                                                                                \
  Result Name(__VA_ARGS__) asm("__wrap_" Symbol);                                                  \
  Result Name(__VA_ARGS__)

WRAP("_ZN4llvm20FunctionLoweringInfo3setERKNS_8FunctionERNS_15MachineFunctionEPNS_12SelectionDAGE",
     void, beginFunction, FunctionLoweringInfo *Info, const Function &F, MachineFunction &MF,
     SelectionDAG *DAG) {
  real::beginFunction(Info, F, MF, DAG);
  Block.beginFunction(F, Info);
}

WRAP("_ZN4llvm12SelectionDAG7CombineENS_12CombineLevelEPNS_14BatchAAResultsENS_15CodeGenOptLevelE",
     void, combine, SelectionDAG *DAG, CombineLevel Level, BatchAAResults *AA,
     CodeGenOptLevel Opt) {
  if (Level == BeforeLegalizeTypes) {
    Block.begin(*DAG);
    Block.dump("Initial");
  }
  Block.Level = Level;
  watch(*DAG, Report::Activity::Combining, [&] { real::combine(DAG, Level, AA, Opt); });
  if (Level == BeforeLegalizeTypes)
    Block.dump("Optimized lowered");
  if (Level == AfterLegalizeDAG) {
    Block.dump("Optimized legalized");
    Block.end();
  }
}

WRAP("_ZN4llvm12SelectionDAG13LegalizeTypesEv", bool, legalizeTypes, SelectionDAG *DAG) {
  bool Changed = real::legalizeTypes(DAG);
  // It runs a second time after vector legalization.
  if (!std::exchange(Block.TypesLegalized, true))
    Block.dump("Type-legalized");
  return Changed;
}

WRAP("_ZN4llvm12SelectionDAG8LegalizeEv", void, legalize, SelectionDAG *DAG) {
  watch(*DAG, Report::Activity::Lowering, [&] { real::legalize(DAG); });
}

WRAP("_ZN4llvm12SelectionDAG10LegalizeOpEPNS_6SDNodeERNS_14SmallSetVectorIS2_Lj16EEE", bool,
     legalizeOp, SelectionDAG *DAG, SDNode *N, SmallSetVector<SDNode *, 16> &Updated) {
  SaveAndRestore Guard(Block.Doing, Report::Activity::Lowering);
  return real::legalizeOp(DAG, N, Updated);
}

WRAP("_ZN4llvm12SelectionDAG18ReplaceAllUsesWithENS_7SDValueES1_", void, replaceOnlyValue,
     SelectionDAG *DAG, SDValue From, SDValue To) {
  Block.replace(From, &To, 1);
  real::replaceOnlyValue(DAG, From, To);
}

WRAP("_ZN4llvm12SelectionDAG25ReplaceAllUsesOfValueWithENS_7SDValueES1_", void, replaceValue,
     SelectionDAG *DAG, SDValue From, SDValue To) {
  Block.replace(From, &To, 1);
  real::replaceValue(DAG, From, To);
}

WRAP("_ZN4llvm12SelectionDAG18ReplaceAllUsesWithEPNS_6SDNodeEPKNS_7SDValueE", void, replaceValues,
     SelectionDAG *DAG, SDNode *From, const SDValue *To) {
  Block.replace(SDValue(From, 0), To, From->getNumValues());
  real::replaceValues(DAG, From, To);
}

WRAP("_ZN4llvm12SelectionDAG18ReplaceAllUsesWithEPNS_6SDNodeES2_", void, replaceNode,
     SelectionDAG *DAG, SDNode *From, SDNode *To) {
  SmallVector<SDValue, 4> Values;
  for (unsigned I = 0; I != std::min(From->getNumValues(), To->getNumValues()); ++I)
    Values.emplace_back(To, I);
  Block.replace(SDValue(From, 0), Values.data(), Values.size());
  real::replaceNode(DAG, From, To);
}

WRAP("_ZNK4llvm14TargetLowering20SimplifyDemandedBitsENS_7SDValueERKNS_5APIntES4_RNS_"
     "9KnownBitsERNS0_17TargetLoweringOptEjb",
     bool, demandElements, const TargetLowering *TLI, SDValue Op, const APInt &Bits,
     const APInt &Elements, KnownBits &Known, TargetLowering::TargetLoweringOpt &Opt,
     unsigned Depth, bool OneUse) {
  return demanding(Op, Bits, false, [&] {
    return real::demandElements(TLI, Op, Bits, Elements, Known, Opt, Depth, OneUse);
  });
}

WRAP("_ZNK4llvm14TargetLowering20SimplifyDemandedBitsENS_7SDValueERKNS_5APIntERNS0_"
     "15DAGCombinerInfoE",
     bool, demandAndApply, const TargetLowering *TLI, SDValue Op, const APInt &Bits,
     TargetLowering::DAGCombinerInfo &Info) {
  return demanding(Op, Bits, true, [&] { return real::demandAndApply(TLI, Op, Bits, Info); });
}

WRAP("_ZNK4llvm17MachineMemOperand5printERNS_11raw_ostreamERNS_17ModuleSlotTrackerERNS_"
     "15SmallVectorImplINS_9StringRefEEERKNS_11LLVMContextEPKNS_16MachineFrameInfoEPKNS_"
     "15TargetInstrInfoE",
     void, printAccess, const MachineMemOperand *Access, raw_ostream &OS, ModuleSlotTracker &Slots,
     SmallVectorImpl<StringRef> &Scopes, const LLVMContext &Context, const MachineFrameInfo *Frame,
     const TargetInstrInfo *TII) {
  real::printAccess(Access, OS, Block.active() ? *Block.Slots : Slots, Scopes, Context, Frame, TII);
}

// === llc ===

namespace {

/// Takes away the flags that opt registers as the program starts, where llc has their names too.
struct WithoutOptFlags {
  WithoutOptFlags() {
    for (StringRef Name : {"o", "O0", "O1", "O2", "O3", "Os", "Oz", "mtriple", "passes", "p",
                           "disable-verify", "disable-simplify-libcalls", "pass-remarks-output"})
      if (cl::Option *Flag = cl::getRegisteredOptions().lookup(Name))
        Flag->removeArgument();
    cl::SubCommand::getTopLevel().PositionalOpts.clear();
  }
};

struct LlcFlags : WithoutOptFlags {
  using Text = cl::opt<std::string>;
  Text Input{cl::Positional, cl::desc("<input>"), cl::init("-")};
  Text Output{"o", cl::desc("Output file (default: standard output)"), cl::init("-")};
  Text Language{"x", cl::desc("Input language: ir or mir")};
  Text TargetTriple{"mtriple", cl::desc("Target triple, in place of the module's")};
  cl::opt<char> Level{"O", cl::desc("Optimization level, 0 to 3"), cl::Prefix, cl::init('2')};
  cl::list<std::string> RunPasses{"run-pass", cl::desc("Run only these passes, on MIR"),
                                  cl::CommaSeparated};
  cl::opt<bool> NoVerify{"disable-verify", cl::desc("Do not verify the input")};
  cl::opt<bool> NoLibcalls{"disable-simplify-libcalls", cl::desc("Know no library function")};
  cl::opt<bool> Verbose{"asm-verbose", cl::desc("Comment the assembly"), cl::init(true)};
  cl::opt<bool> Encodings{"show-mc-encoding", cl::desc("Show instructions' encodings")};
  cl::opt<bool, true> Report{"report-dag", cl::location(ReportDAG),
                             cl::desc("Report each block's SelectionDAG on standard error")};
};

/// Prints a diagnostic and goes on, where LLVM's default handler stops at the first error.
struct KeepGoing : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (auto *InSource = dyn_cast<DiagnosticInfoSrcMgr>(&Info)) {
      InSource->getSMDiag().print(nullptr, errs());
      if (InSource->isInlineAsmDiag() && InSource->getLocCookie())
        WithColor::note() << "!srcloc = " << InSource->getLocCookie() << '\n';
      return true;
    }
    if (auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(&Info);
        Remark && !Remark->isEnabled())
      return true;
    DiagnosticPrinterRawOStream Printer(errs());
    errs() << LLVMContext::getDiagnosticMessagePrefix(Info.getSeverity()) << ": ";
    Info.print(Printer);
    errs() << '\n';
    return true;
  }
};

[[noreturn]] void fail(const Twine &Message) {
  WithColor::error(errs(), "llc") << Message << '\n';
  exit(1);
}

std::unique_ptr<TargetMachine> createMachine(const LlcFlags &Flags, StringRef ModuleTriple) {
  std::optional<CodeGenOptLevel> Level = CodeGenOpt::parseLevel(Flags.Level);
  if (!Level)
    fail("invalid optimization level.");
  Triple TT(Flags.TargetTriple.empty() ? ModuleTriple.str()
                                       : Triple::normalize(Flags.TargetTriple));
  if (TT.getTriple().empty())
    TT.setTriple(sys::getDefaultTargetTriple());
  std::string Problem;
  const Target *Found = TargetRegistry::lookupTarget(codegen::getMArch(), TT, Problem);
  if (!Found)
    fail(Problem);

  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(TT);
  Options.MCOptions.AsmVerbose = Flags.Verbose;
  Options.MCOptions.ShowMCEncoding = Flags.Encodings;
  Options.MCOptions.PreserveAsmComments = true;
  Options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;
  return std::unique_ptr<TargetMachine>(Found->createTargetMachine(
      TT, codegen::getCPUStr(), codegen::getFeaturesStr(), Options,
      codegen::getExplicitRelocModel(), codegen::getExplicitCodeModel(), *Level));
}

/// Schedules the passes of `-run-pass`, and then the printing of MIR.
void addNamedPasses(const LlcFlags &Flags, TargetMachine &Machine, legacy::PassManager &Passes,
                    MachineModuleInfoWrapperPass *Info, raw_ostream &Out) {
  TargetPassConfig *Config = Machine.createPassConfig(Passes);
  if (TargetPassConfig::hasLimitedCodeGenPipeline())
    fail("run-pass cannot be used with " + TargetPassConfig::getLimitedCodeGenPipelineReason());
  Config->setDisableVerify(Flags.NoVerify);
  Passes.add(Config);
  Passes.add(Info);
  Config->printAndVerify("");
  for (const std::string &Name : Flags.RunPasses) {
    if (Name == "none")
      continue;
    const PassInfo *Known = PassRegistry::getPassRegistry()->getPassInfo(Name);
    if (!Known || !Known->getNormalCtor())
      fail("run-pass " + Name + " is not registered.");
    Pass *Created = Known->createPass();
    std::string Banner = ("After " + Created->getPassName()).str();
    Config->addMachinePrePasses();
    Passes.add(Created);
    Config->addMachinePostPasses(Banner);
  }
  Config->setInitialized();
  Passes.add(createPrintMIRPass(Out));
  Passes.add(createFreeMachineFunctionPass());
}

int llcMain(int Argc, char **Argv) {
  InitLLVM Init(Argc, Argv);
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
  // The start and stop flags look passes up by name before the pipeline creates them.
  for (auto Register : {initializeCore, initializeCodeGen, initializeScalarOpts,
                        initializeVectorization, initializeTransformUtils})
    Register(*PassRegistry::getPassRegistry());
  LlcFlags Flags;
  cl::AddExtraVersionPrinter(TargetRegistry::printRegisteredTargetsForVersion);
  cl::ParseCommandLineOptions(Argc, Argv, "llc, with a report of its SelectionDAG\n");

  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<KeepGoing>());

  // The parser needs the target's data layout as soon as it has read the triple.
  std::unique_ptr<TargetMachine> Machine;
  auto Layout = [&](StringRef ModuleTriple, StringRef) -> std::optional<std::string> {
    Machine = createMachine(Flags, ModuleTriple);
    return Machine->createDataLayout().getStringRepresentation();
  };
  std::string CPU = codegen::getCPUStr(), Features = codegen::getFeaturesStr();
  SMDiagnostic Problem;
  std::unique_ptr<MIRParser> MIR;
  std::unique_ptr<Module> M;
  StringRef Input = Flags.Input;
  if (Flags.Language == "mir" || (Flags.Language.empty() && Input.ends_with(".mir"))) {
    MIR = createMIRParserFromFile(Input, Problem, Context, [&](Function &F) {
      codegen::setFunctionAttributes(CPU, Features, F);
    });
    if (MIR)
      M = MIR->parseIRModule(Layout);
  } else {
    M = parseIRFile(Input, Problem, Context, ParserCallbacks(Layout));
  }
  if (!M) {
    Problem.print("llc", WithColor::error(errs(), "llc"));
    return 1;
  }
  if (!Flags.TargetTriple.empty())
    M->setTargetTriple(Triple(Triple::normalize(Flags.TargetTriple)));
  if (auto Model = M->getCodeModel(); Model && !codegen::getExplicitCodeModel())
    Machine->setCodeModel(*Model);
  if (!Flags.NoVerify && verifyModule(*M, &errs()))
    fail("'" + (Input == "-" ? "<stdin>" : Input) + "': input module cannot be verified");
  codegen::setFunctionAttributes(CPU, Features, *M);

  std::error_code Failure;
  ToolOutputFile File(Flags.Output, Failure, sys::fs::OF_None);
  if (Failure)
    fail(Failure.message());
  // An object file's writer seeks, which a pipe cannot.
  std::optional<buffer_ostream> Buffer;
  if (codegen::getFileType() == CodeGenFileType::ObjectFile)
    Buffer.emplace(File.os());
  raw_pwrite_stream &Out = Buffer ? static_cast<raw_pwrite_stream &>(*Buffer) : File.os();

  const TargetOptions &Options = Machine->Options;
  TargetLibraryInfoImpl Library(M->getTargetTriple(), Options.VecLib);
  if (Flags.NoLibcalls)
    Library.disableAllFunctions();
  legacy::PassManager Passes;
  Passes.add(new TargetLibraryInfoWrapperPass(Library));
  Passes.add(new RuntimeLibraryInfoWrapper(Machine->getTargetTriple(), Options.ExceptionModel,
                                           Options.FloatABIType, Options.EABIVersion,
                                           Options.MCOptions.ABIName, Options.VecLib));
  auto *Info = new MachineModuleInfoWrapperPass(Machine.get());
  MCContext &MC = Info->getMMI().getContext();
  bool Failed = false;
  MC.setDiagnosticHandler([&](const SMDiagnostic &Message, bool, const SourceMgr &,
                              std::vector<const MDNode *> &) {
    WithColor::error(errs(), "llc") << Message.getMessage() << '\n';
    Failed = true;
  });
  if (Flags.RunPasses.empty()) {
    if (Machine->addPassesToEmitFile(Passes, Out, nullptr, codegen::getFileType(), Flags.NoVerify,
                                     Info))
      fail("target does not support generation of this file type");
  } else if (MIR) {
    addNamedPasses(Flags, *Machine, Passes, Info, Out);
  } else {
    fail("run-pass is for .mir file only.");
  }
  Machine->getObjFileLowering()->Initialize(MC, *Machine);
  if (MIR && MIR->parseMachineFunctions(*M, Info->getMMI()))
    return 1;

  Passes.run(*M);
  if (Failed || Context.getDiagHandlerPtr()->HasErrors)
    return 1;
  File.keep();
  return 0;
}

} // namespace

// === opt: LLVM's own driver, which names every target and extension of its build ===

extern "C" int optMain(int Argc, char **Argv, ArrayRef<std::function<void(PassBuilder &)>>);

// Weak, so that a target whose library is linked takes their place.
#define ABSENT(Name)                                                                               \
  extern "C" __attribute__((weak)) void LLVMInitialize##Name() {}
#define LLVM_TARGET(Name) ABSENT(Name##Target) ABSENT(Name##TargetInfo) ABSENT(Name##TargetMC)
#include "llvm/Config/Targets.def"
#define LLVM_ASM_PRINTER(Name) ABSENT(Name##AsmPrinter)
#include "llvm/Config/AsmPrinters.def"
#define LLVM_ASM_PARSER(Name) ABSENT(Name##AsmParser)
#include "llvm/Config/AsmParsers.def"
#define HANDLE_EXTENSION(Name)                                                                     \
  PassPluginLibraryInfo get##Name##PluginInfo() {                                                  \
    return {LLVM_PLUGIN_API_VERSION, #Name, LLVM_VERSION_STRING, [](PassBuilder &) {}};            \
  }
#include "llvm/Support/Extension.def"

int main(int Argc, char **Argv) {
  StringRef Role = Argc > 1 ? Argv[1] : "";
  if (Role == "llc")
    return llcMain(Argc - 1, Argv + 1);
  if (Role == "opt")
    return optMain(Argc - 1, Argv + 1, {});
  if (Role == "--version") {
    outs() << "LLVM version " LLVM_VERSION_STRING "\n";
    return 0;
  }
  errs() << "usage: lowerlens-tap llc [-report-dag] ARGS | opt ARGS | --version\n";
  return 2;
}
